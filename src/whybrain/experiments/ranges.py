"""The ranges of settings that the classic experiments share."""

from typing import Annotated

from pydantic import Field

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Size = Annotated[float, Field(gt=0, le=1e6)]
Animals = Annotated[int, Field(ge=1, le=2000)]
Trials = Annotated[int, Field(ge=10, le=5000)]
Several = Annotated[int, Field(ge=2)]
Levels = Annotated[int, Field(ge=2, le=1000)]
