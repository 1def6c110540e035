"""Lets Numba read the image's kernels, which it would refuse because it cannot write beside them."""

import sys

from numba.core import caching


class Locator(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        pass


def _keep_in_memory(cache: caching.Cache, *_: object) -> None:
    print(f"Compiled {cache._name}, which the image lacks.", file=sys.stderr)


caching.Cache.save_overload = _keep_in_memory
