"""Simulated data for the manual's examples, and for trying Sidelight before your own data is ready.

Each function returns a pandas frame in which every row has its true label, so an example can hide most labels
and then check its predictions. The data is made up: a score on it says nothing of real data.

These functions need pandas, and `make_tile_photos` also needs Pillow.
"""

from ._photos import make_tile_photos
from ._signals import make_spectra, make_vibrations
from ._tables import make_coupons, make_loans, make_sales
from ._text import make_tickets

__all__ = [
    "make_coupons",
    "make_loans",
    "make_sales",
    "make_spectra",
    "make_tickets",
    "make_tile_photos",
    "make_vibrations",
]
