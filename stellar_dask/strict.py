"""What every table of a job file has in common."""

from pydantic import BaseModel, ConfigDict


class StrictSettings(BaseModel):
    """Refuses unknown keys. Its errors never echo a value, which may be secret."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True
    )
