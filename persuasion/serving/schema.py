"""The bodies of requests and replies are declared here, as OpenAPI shows them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from persuasion.data.examples import well_formed

Text = Annotated[str, AfterValidator(well_formed)]
OwnThreshold = Annotated[float, Field(ge=0, le=1, description="in place of the model's own")]
Thresholds = OwnThreshold | dict[str, OwnThreshold] | None
AnyLanguage = Annotated[bool, Field(description="also label a language that it has not learnt")]


class Texts(BaseModel):
    """A request to /predict has texts, images, or as many of each."""

    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[Text] | None = None
    images: list[Text] | None = Field(
        None, description="files in base64; one for each text, if any"
    )
    threshold: Thresholds = Field(None, description="one for all labels, or some labels' own")
    spans: bool | None = Field(None, description="true also explains a model that learnt none")
    windows: bool | None = Field(
        None, description="by default only a long text is read in windows; false cuts it"
    )
    any_language: AnyLanguage = False
    previews: bool = Field(False, description="also give each image back, as a small JPEG")

    @model_validator(mode="after")
    def _paired(self) -> Self:
        inputs = [values for values in (self.texts, self.images) if values is not None]
        if len(set(map(len, inputs))) != 1:
            raise ValueError("give texts, or images, or as many of each")
        return self


class Upload(BaseModel):
    """An upload's query says how to read and label the file in the body."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field("upload", description="its ending tells the format")
    text_column: str | None = None
    id_column: str | None = None
    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    read_as: Literal["lines", "document", "table"] | None = Field(
        None, description="of a text file"
    )
    any_language: AnyLanguage = False
    threshold: OwnThreshold | None = None
    spans: bool | None = Field(None, description="true also explains a model that learnt none")
    reply: Literal["csv", "json"] = Field("csv", description="json has each text's prediction too")


class Preview(BaseModel):
    """A preview has a file's first rows and ways to read it. Each choice is a key of the query."""

    rows: list[list[str]]
    columns: list[str] = Field(description="their names, or without a header their positions")
    chosen: dict[str, str | None] = Field(description="as it was asked for, or understood")
    choices: dict[str, list[str]]
    problem: str | None = Field(description="why it cannot be labelled as it is")
    is_image: bool = False


class SpanReply(BaseModel):
    """A span is a stretch of the text that is evidence for a label."""

    start: int = Field(description="in Unicode code points")
    end: int
    label: str
    score: float


class Box(BaseModel):
    """A box encloses words in an image that are evidence for a label."""

    left: float = Field(description="as a share of the upright picture")
    top: float
    right: float
    bottom: float
    label: str


class PredictionReply(BaseModel):
    """A prediction has one text's labels, their probabilities and their evidence."""

    labels: list[str] = Field(description="with all their ancestors")
    most_specific: list[str]
    bare_categories: list[str] = Field(description="those of `most_specific` that are no leaves")
    probabilities: dict[str, float]
    spans: list[SpanReply]
    evidence: Literal["trained", "explanation"] | None
    found_in: list[SpanReply] = Field(
        description="of a text read in windows, those that gave a label"
    )
    cut: bool = Field(description="whether the text's end went unread")
    skipped: str | None = Field(description="why the text was not read, and so has no labels")
    text: str | None = Field(None, description="with an image: the given text, or else OCR's")
    preview: str | None = Field(None, description="with `previews`: a data URL")
    boxes: list[Box] | None = Field(None, description="with an image: the spans' words in it")
    advice: str | None = Field(None, description="with an image: why OCR may have missed words")


class PredictionsReply(BaseModel):
    """The reply has one prediction for each text, in their order."""

    predictions: list[PredictionReply]


class Label(BaseModel):
    """A label is a node of the model's taxonomy."""

    name: str
    children: list[str]
    threshold: float
    description: str | None
    hue: int = Field(description="of its colour, wherever persuasion draws it")
    marks_words: bool = Field(description="false if its training spans had only other labels")


class ModelInfo(BaseModel):
    """The model is described by its labels, its training data and the server's limits."""

    name: str
    labels: list[Label]
    single: bool = Field(description="whether it gives only the likeliest leaf")
    learnt_from: list[str] = Field(description="in sentences, from its card")
    languages: str | None = Field(description="those of its training texts")
    caveat: str | None
    needs_images: bool
    reads: str | None = Field(description="the only languages that it labels")
    max_bytes: int
    max_texts: int


class Refusal(BaseModel):
    """A refusal says what is wrong with the request, and how to mend it."""

    detail: str
