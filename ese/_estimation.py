from ese._kernels import fastq_score_bits as fastq_score_bits
from ese._kernels import find_marks as find_marks
from ese._kernels import weigh as weigh
