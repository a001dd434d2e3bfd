"""For the build: prints pyarrow's folder and its Parquet and Arrow libraries, if it has them."""

import importlib.util
from pathlib import Path

spec = importlib.util.find_spec("pyarrow")
if spec and spec.origin:
    folder = Path(spec.origin).parent
    libraries = [*folder.glob("libparquet.so.*"), *folder.glob("libarrow.so.*")]
    if len(libraries) == 2:
        print(folder, *libraries, sep="\n")
