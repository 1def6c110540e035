"""The theory of projective DNF, from Sloan, Szörényi and Turán's paper. See docs/reference/theory.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
