"""Reading HDF5 files that anybody may have written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from ..arrays import Array
from ..errors import ChainFileError

#: The largest array, once decompressed, that is read from any file.
MAX_ARRAY_BYTES = 32 * 2**30


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open ``path`` for reading, and report whatever breaks inside the block as damage."""
    try:
        # Without locking, a job that is still writing is neither blocked nor a reason to fail.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, IndexError) as error:
        raise ChainFileError(f"{path}: the HDF5 file is damaged or truncated ({error})") from error


def member(group: Any, name: str) -> Any:
    """The object at ``name`` below ``group``, or None. Only hard links are followed."""
    for part in name.strip("/").split("/"):
        link = group.get(part, getlink=True) if isinstance(group, h5py.Group) else None
        if link is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise ChainFileError(
                f"{group.file.filename}: {name!r} is an external or soft link, which is refused"
            )
        group = group[part]
    return group


def read_array(group: Any, name: str, rows: slice | tuple[()] = ()) -> Array:
    """The numeric dataset at ``name``, or its leading ``rows``, if it is stored in this file."""
    dataset = member(group, name)
    place = f"{group.file.filename}: dataset {name!r}"
    if not isinstance(dataset, h5py.Dataset):
        raise ChainFileError(f"{place} is missing")
    if dataset.external or dataset.is_virtual:
        raise ChainFileError(f"{place} uses external or virtual storage, which is refused")
    if dataset.dtype.kind not in "biuf":
        raise ChainFileError(f"{place} does not hold numbers")
    if dataset.nbytes > MAX_ARRAY_BYTES:
        raise ChainFileError(f"{place} is larger than the limit of {MAX_ARRAY_BYTES >> 30} GiB")
    return dataset[rows]
