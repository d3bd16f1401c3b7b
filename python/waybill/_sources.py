"""What can be imported: a file, or a data frame by way of Parquet, which keeps its types."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol


class PandasFrame(Protocol):
    def to_parquet(self, *args: Any, **kwargs: Any) -> Any: ...


class PolarsFrame(Protocol):
    def write_parquet(self, *args: Any, **kwargs: Any) -> Any: ...


Source = str | os.PathLike[str] | PandasFrame | PolarsFrame


@contextmanager
def as_file(source: Source) -> Iterator[str]:
    if isinstance(source, str | os.PathLike):
        yield os.fspath(source)
        return
    frame: Any = source
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "frame.parquet"))
        if hasattr(type(frame), "write_parquet"):
            frame.write_parquet(path)
        elif hasattr(type(frame), "to_parquet"):
            # An index with a name is data, and any other only counts the rows.
            named = [name for name in frame.index.names if name is not None and name not in frame.columns]
            (frame.reset_index(named) if named else frame).to_parquet(path, index=False)
        else:
            raise TypeError(f"expected a path, or a data frame of pandas or Polars, and not {type(frame).__name__}")
        yield path
