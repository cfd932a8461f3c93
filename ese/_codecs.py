from ese._kernels import FASTQ_MAX_BLOCK_BYTES as FASTQ_MAX_BLOCK_BYTES
from ese._kernels import fastq_first_record as fastq_first_record
from ese._kernels import fastq_pack as fastq_pack
from ese._kernels import fastq_scores as fastq_scores
from ese._kernels import fastq_unpack as fastq_unpack
