"""CTranslate2 behind the plainest server, as most deployments run it: a call for each request.

python -m benchmarks.plain_server MODEL TARGET CONVERTED PORT
"""

import sys

import ctranslate2
import transformers
import uvicorn
from fastapi import FastAPI

from benchmarks.common import Workload
from dragoman.model.resources import available_cores
from dragoman.service.schema.requests import TranslateRequest
from dragoman.service.schema.results import Reply, Timing, Translation, Usage


def create_app(workload, converted):
    app, direction = FastAPI(), workload.direction
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.folder)
    translator = ctranslate2.Translator(
        converted, compute_type="int8", inter_threads=available_cores(), intra_threads=1
    )

    @app.post("/v1/translate")
    def translate(request: TranslateRequest) -> Reply:
        source = tokenizer.convert_ids_to_tokens(direction.encode(request.text))
        [result] = translator.translate_batch(
            [source],
            beam_size=request.beam_size,
            max_decoding_length=direction.token_limit(len(source)),
        )
        text = tokenizer.convert_tokens_to_string(result.hypotheses[0])
        translation = Translation(
            text=text, source="", models=[], finish_reason="stop", warnings=[]
        )
        timing = Timing(queue_ms=0, encode_ms=0, first_token_ms=0, total_ms=0)
        return Reply(translations=[translation], usage=Usage(), timing=timing)

    return app


if __name__ == "__main__":
    model, target, converted, port = sys.argv[1:]
    uvicorn.run(create_app(Workload(model, target), converted), port=int(port), log_level="error")
