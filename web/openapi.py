"""What the OpenAPI page says of the scoring route, whose body FastAPI does not parse."""

from ..core.types import Json
from .bodies import MOST_BYTES, MOST_ROWS

SECURITY: Json = {
    "token": {
        "type": "http",
        "scheme": "bearer",
        "description": "HEADRACE_API_TOKEN, or the file that the server names when it starts.",
    }
}
_RECORDS: Json = {"type": "array", "items": {"type": "object"}}
_EXAMPLES: Json = {
    "dataframe_records": [{"id": "007", "tenure": 3, "contract": "monthly"}],
    "dataframe_split": {"columns": ["id", "tenure", "contract"], "data": [["007", 3, "monthly"]]},
    "inputs": {"id": ["007"], "tenure": [3], "contract": ["monthly"]},
}
_BODY: Json = {
    "type": "object",
    "description": "Exactly one of dataframe_records, dataframe_split, inputs and instances.",
    "properties": {
        "dataframe_records": _RECORDS,
        "dataframe_split": {
            "type": "object",
            "required": ["data"],
            "properties": {
                "columns": {"type": "array", "items": {"type": "string"}},
                "data": {"type": "array", "items": {"type": "array", "items": {}}},
                "index": {"type": "array", "items": {}},
            },
        },
        "inputs": {"description": "A list for each column, or a list of records or texts."},
        "instances": {"description": "The same as inputs."},
        "params": {"type": "object", "properties": {"explain": {"type": "boolean"}}},
    },
}


def _reply(description: str, **properties: Json) -> Json:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


_REFUSALS = {
    "400": "The body cannot be read. The message names the field.",
    "401": "The token is missing or wrong.",
    "404": "There is no such model.",
    "413": f"The body is over {MOST_BYTES >> 20} MiB, or has over {MOST_ROWS:,} rows.",
    "415": "The body is neither JSON nor CSV in UTF-8.",
    "503": "The store cannot be read.",
}
INVOCATIONS: Json = {
    "description": "Takes the bodies of `mlflow models serve`, and answers with the live version.",
    "security": [{"token": []}],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": _BODY,
                "examples": {name: {"value": {name: rows}} for name, rows in _EXAMPLES.items()},
            },
            "text/csv": {
                "schema": {"type": "string"},
                "example": "id,tenure,contract\n007,3,monthly",
            },
        },
    },
    "responses": {
        "200": _reply(
            'A record for each row, in order. A bad row has empty predictions and an "error".',
            predictions=_RECORDS,
            version={"type": "integer"},
        ),
        **{
            status: _reply(said, error_code={"type": "string"}, message={"type": "string"})
            for status, said in _REFUSALS.items()
        },
    },
}
