"""A server whose engine runs the model once for each query, and then answers it from memory.

`python -m benchmarks.remembering_engine serve ...` takes the flags of `dragoman serve`. It is not
for streams, whose answers come in parts.
"""

import sys

from dragoman.service.engine import process, supervisor
from dragoman.service.engine.engine import Engine


class RememberingEngine(Engine):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self._answers, self._recalled = {}, []

    @property
    def busy(self):
        return super().busy or bool(self._recalled)

    def submit(self, submit):
        unknown = {}
        for sentence, query in submit.queries.items():
            if answer := self._answers.get(repr(query)):
                self._recalled.append(answer._replace(request=submit.request, sentence=sentence))
            else:
                unknown[sentence] = query
        super().submit(submit._replace(queries=unknown))

    def step(self):
        super().step()
        self.pending.updates += self._recalled
        self._recalled = []

    def _update(self, entry, outcome):
        super()._update(entry, outcome)
        self._answers[repr(entry.query)] = self.pending.updates[-1]


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        from dragoman.service.cli.main import main

        supervisor.ENGINE_MODULE = "benchmarks.remembering_engine"
        main()
    else:
        process.Engine = RememberingEngine
        process.main()
