"""The two ways to do a job, on this machine and on a cluster, so that a test can run on both."""

import pickle
from concurrent.futures import Executor, Future
from functools import partial

import ese


class InPlace(Executor):
    """Runs each task at once, `runs` times, by way of pickles that it keeps."""

    def __init__(self, runs=1):
        self.runs, self.traffic = runs, []

    def submit(self, function, *args):
        self.traffic.append(sent := pickle.dumps(partial(function, *args)))
        for _ in range(self.runs):
            self.traffic.append(pickle.dumps(pickle.loads(sent)()))
            answer = pickle.loads(self.traffic[-1])
        (future := Future()).set_result(answer)
        return future


def only(results):
    (result,) = results
    if result.error:
        raise result.error
    return result.report


class Way:
    """`encrypt` and `decrypt` act as those of `ese`, by way of files. A refusal must leave no output."""

    def __init__(self, folder, executor):
        self.executor = executor
        self.input, self.output = folder / "input", folder / "output"

    def encrypt(self, data, **options):
        return self._run(ese.encrypt_files, data, options)

    def decrypt(self, container, **options):
        return self._run(ese.decrypt_files, container, options)

    def _run(self, function, data, options):
        self.input.write_bytes(data)
        try:
            only(function(self.input, executor=self.executor, **{"output": self.output} | options))
        except ese.Error:
            assert list(self.input.parent.iterdir()) == [self.input]
            raise
        result = self.output.read_bytes()
        self.output.unlink()
        return result
