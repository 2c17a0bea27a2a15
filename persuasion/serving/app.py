"""The app has the server's routes. It logs no text, nor an error's message, which may quote one."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

import persuasion
from persuasion.base.console import log, one_line
from persuasion.base.errors import UserError
from persuasion.base.files import RESOURCES
from persuasion.data.examples import Example, numbered
from persuasion.inference.inputs import with_meant_texts
from persuasion.inference.labelling import Omissions, PassageCount
from persuasion.inference.marking import hue_of
from persuasion.inference.model import Model, Options
from persuasion.inference.prediction import Prediction
from persuasion.reading.data_file import TEXT_CHARACTERS
from persuasion.runs.card import data_of_saved, title_of_saved
from persuasion.serving import images, previews, schema, uploads
from persuasion.serving.guards import JSON_AROUND, OPEN_PATHS, PAGE_FILES, Guards, Rules
from persuasion.serving.prometheus import Counting, Metrics
from persuasion.serving.queue import Full, Queue

PAGE = {"/": "index.html"} | {route: route[1:] for route in PAGE_FILES}
TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"
REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"model": schema.Refusal, "description": "The token is missing or wrong"},
    413: {"model": schema.Refusal, "description": "Too many bytes or texts"},
    422: {"model": schema.Refusal, "description": "The request is malformed"},
    503: {"model": schema.Refusal, "description": "The queue is full"},
}
RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}
PATIENCE_SECONDS = 1  # between looks at whether the client is still there


def make_app(
    model: Model, descriptions: Mapping[str, str], rules: Rules, ocr_script: str | None = None
) -> FastAPI:
    """Return the app that serves a model and its page."""
    # FastAPI's own pages load scripts from the internet.
    app = FastAPI(title="persuasion", version=persuasion.__version__, docs_url=None, redoc_url=None)
    queue, read_images = Queue(model, rules.max_texts), images.ImageReader(ocr_script)
    metrics = Metrics(model.taxonomy.labels, lambda: queue.load)
    app.add_middleware(Guards, rules=rules)
    app.add_middleware(Counting, metrics=metrics)
    for kind in (RequestValidationError, UserError, ClientDisconnect):
        app.add_exception_handler(kind, _reply_malformed)
    app.add_exception_handler(Full, _reply_full)
    for route, name in PAGE.items():
        _add_file(app, route, name)

    async def label(
        request: Request,
        examples: Sequence[Example],
        threshold: schema.Thresholds,
        options: Options,
    ) -> list[Prediction]:
        if len(examples) > rules.max_texts:
            raise HTTPException(413, f"The limit is {rules.max_texts:,} texts. Send fewer at once.")
        if any(len(example.text) > TEXT_CHARACTERS for example in examples):
            raise HTTPException(413, f"A text may have {TEXT_CHARACTERS:,} characters. Part it.")
        if model.needs_images and not all(example.image for example in examples):
            raise UserError("This model needs an image with each text. Send `images`.")
        model.with_threshold(threshold)  # it refuses a label that the model lacks
        answer = asyncio.wrap_future(queue.submit(examples, threshold, options))
        while not (await asyncio.wait([answer], timeout=PATIENCE_SECONDS))[0]:
            if await request.is_disconnected():
                answer.cancel()
                raise ClientDisconnect
        if error := answer.exception():
            log.error("The model failed with a %s.", type(error).__name__)
            raise HTTPException(500, "The model failed on these texts.")
        metrics.count(answer.result())
        return answer.result()

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def for_prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/model")
    async def about() -> schema.ModelInfo:
        """Describe the model: its labels, parents first, and the server's limits."""
        labels = [
            schema.Label(
                name=name,
                children=list(model.taxonomy.children[name]),
                threshold=threshold,
                description=descriptions.get(name),
                hue=hue_of(name),
                marks_words=name in (model.decision.span_labels or [name]),
            )
            for name, threshold in zip(model.taxonomy.labels, model.thresholds, strict=True)
        ]
        return schema.ModelInfo(
            name=title_of_saved(model.folder),
            labels=labels,
            single=model.decision.single,
            learnt_from=data_of_saved(model.folder),
            languages=model.languages.names or None,
            caveat=model.caveat,
            needs_images=model.needs_images,
            reads=model.reads,
            max_bytes=rules.max_bytes,
            max_texts=rules.max_texts,
        )

    @app.post("/predict", response_model=schema.PredictionsReply, responses=REFUSALS)
    async def predict(body: schema.Texts, request: Request) -> Response:
        """Return one prediction for each text, in their order."""
        if request.query_params:
            raise UserError("This route reads no query. Put its options in the JSON body.")
        base64_overhead = sum(map(len, body.images)) // 4 + JSON_AROUND if body.images else 0
        if len(await request.body()) - base64_overhead > rules.max_bytes:
            raise HTTPException(413, rules.too_large)
        options = Options(body.spans, body.windows, body.any_language)
        if not body.images:
            predictions = await label(request, numbered(body.texts or ()), body.threshold, options)
            return JSONResponse(
                {"predictions": [prediction.to_dict() for prediction in predictions]}
            )
        if len(body.images) > images.MOST_IMAGES:
            raise HTTPException(413, f"The limit is {images.MOST_IMAGES} images. Send fewer.")
        with_spans = model.decision.has_spans if body.spans is None else body.spans
        pictured = await read_images(body.images, body.texts, with_spans, body.previews)
        predictions = await label(
            request, [image.example for image in pictured], body.threshold, options
        )
        replies = (
            images.with_boxes(image, prediction, body.previews)
            for image, prediction in zip(pictured, predictions, strict=True)
        )
        with_boxes = await run_in_threadpool(list, replies)
        return JSONResponse({"predictions": with_boxes})

    @app.post("/preview-file", responses=REFUSALS, openapi_extra=RAW_BODY)
    async def preview_file(
        request: Request, query: Annotated[schema.Upload, Query()]
    ) -> schema.Preview:
        """Show what /label-file would make of the same body and query."""
        return await run_in_threadpool(previews.preview, await request.body(), query)

    @app.post("/label-file", response_class=Response, responses=REFUSALS, openapi_extra=RAW_BODY)
    async def label_file(request: Request, query: Annotated[schema.Upload, Query()]) -> Response:
        """Label the data file in the body. The reply is a CSV, with notes in `X-Notes`.

        With `reply=json` it has that `csv`, the `notes`, and `predictions` with `id` and `text`.
        """
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise UserError("Send the file itself, not a form: curl --data-binary @FILE.")
        content, options = await request.body(), Options(query.spans, None, query.any_language)
        upload = await run_in_threadpool(uploads.read_upload, content, query, rules.max_texts)
        examples = [
            example.with_text(text) for example, text in with_meant_texts(iter(upload.examples))
        ]
        predictions = await label(request, examples, query.threshold, options)
        omissions = Omissions()
        labelled = list(omissions.counting(zip(upload.examples, predictions, strict=True)))
        table = await run_in_threadpool(uploads.as_csv, labelled, upload.other_cells)
        passages = PassageCount(model.taxonomy)
        list(passages.counting(labelled if upload.is_a_document else ()))
        notes = [
            one_line(note, 200) for note in (*passages.lines(), *omissions.lines(), *upload.notes)
        ][:5]
        if query.reply == "csv":
            return Response(table, headers={"X-Notes": json.dumps(notes)}, media_type="text/csv")
        replies = [
            prediction.to_dict() | {"id": example.id, "text": example.text}
            for example, prediction in labelled
        ]
        return JSONResponse({"csv": table.decode(), "notes": notes, "predictions": replies})

    if rules.token:
        _declare_token(app.openapi())
    return app


def _declare_token(openapi: dict[str, Any]) -> None:
    """Add the token to the OpenAPI schema. The guards ask for it, so FastAPI cannot know."""
    openapi["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path in openapi["paths"].keys() - set(OPEN_PATHS):
        for operation in openapi["paths"][path].values():
            operation["security"] = [{"token": []}]
            operation["responses"].setdefault("401", {"description": REFUSALS[401]["description"]})


def _add_file(app: FastAPI, route: str, name: str) -> None:
    content, kind = (RESOURCES / "page" / name).read_bytes(), TYPES[name.partition(".")[2]]

    @app.get(route, include_in_schema=False)
    async def send() -> Response:
        return Response(content, headers={"Content-Security-Policy": POLICY}, media_type=kind)


async def _reply_full(_: Request, __: Exception) -> Response:
    return JSONResponse({"detail": "The queue is full. Try again."}, 503, {"Retry-After": "1"})


async def _reply_malformed(_: Request, error: Exception) -> Response:
    """Reply with status 422. FastAPI's own reply repeats the input, and fails on some."""
    detail = str(error)
    if isinstance(error, RequestValidationError):
        # Of a union's faults, the deepest is that of the nearest fit.
        fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
        place = (str(step) for step in fault["loc"] if "constrained-" not in str(step))
        detail = f"{'.'.join(place)}: {fault['msg']}."
        if fault["loc"][0] == "body":
            detail += ' Send JSON such as {"texts": ["…"]}, as application/json.'
    return JSONResponse({"detail": one_line(detail, 600)}, 422)
