"""A .pgen file through pgenlib. A column counts the alleles that are not the reference."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from featcut.arrays import Floats, Indices, runs
from featcut.data.matrix.packed import Bytes, pack
from featcut.data.matrix.protocol import Matrix
from featcut.data.matrix.store import Placement
from featcut.errors import DataError
from featcut.readers.extras import optional_library
from featcut.readers.files.watch import Watch
from featcut.readers.genotypes.source import GenotypeSource

_DECODED_CELLS = 1 << 18
_PROBED_VARIANTS = 1_000  # imputation leaves dosages in most variants


class PgenFile:
    def __init__(self, path: Path, rows: int, alleles: Indices, watch: Watch | None = None) -> None:
        """`alleles` says how many each variant has."""
        self.rows, self._alleles = rows, alleles.astype(np.uint8)
        self._watch, self._local = watch or Watch.of(path), threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return PgenFile, (self._watch.path, self.rows, self._alleles, self._watch)

    def for_workers(self, spare: Path) -> PgenFile:
        return self

    def _reader(self) -> Any:
        """Each thread has its own."""
        if not hasattr(self._local, "reader"):
            path, alleles = self._watch.path, self._alleles
            offsets = np.r_[0, alleles.cumsum()].astype(np.uintp) if alleles.max() > 2 else None
            self._local.reader = optional_library("pgenlib", "pgen", path).PgenReader(
                os.fsencode(path), self.rows, len(alleles), allele_idx_offsets=offsets
            )
        return self._local.reader

    def references(self, columns: Indices, dosages: bool) -> Any:
        """The copies of the reference allele, and -9 where they are missing."""
        found = np.empty((len(columns), self.rows), np.float32 if dosages else np.int8)
        try:
            read = self._reader().read_dosages_list if dosages else self._reader().read_list
            read(columns.astype(np.uint32), found, allele_idx=0)
        except RuntimeError as error:
            cause = error.args[0].decode() if isinstance(error.args[0], bytes) else str(error)
            raise DataError(
                f"{self._watch.path} is damaged, or does not go with its .pvar and .psam "
                f"({' '.join(cause.split())}). Copy all three again."
            ) from error
        self._watch.require_unchanged()
        return found

    def codes(self, columns: Indices) -> Bytes:
        parts = (self.references(own, False) for own in runs(columns, _DECODED_CELLS // self.rows))
        return np.vstack([pack(np.where(part < 0, part, 2 - part)) for part in parts])


class PgenSource(GenotypeSource):
    """Dosages do not fit two bits, so a file that has any is read into a dense matrix."""

    genotypes: PgenFile

    def copies(self, columns: Indices) -> Floats:
        references = self.genotypes.references(columns, dosages=True)
        return np.where(references < 0, np.float32(np.nan), 2 - references)

    def compact(self, placement: Placement) -> Matrix | None:
        probed = np.arange(0, len(self.names), 1 + len(self.names) // _PROBED_VARIANTS)
        parts = runs(probed, _DECODED_CELLS // self.rows)
        has_dosages = any((self.copies(own) % 1 > 0).any() for own in parts)
        return None if has_dosages else super().compact(placement)
