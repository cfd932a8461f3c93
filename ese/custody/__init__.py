"""Exporting and burning the key of encrypted files, and finding it again once they are gone."""

from ese.custody.attempts import Attempt, OthersRemain
from ese.custody.burning import burn_key, burn_leases, burn_logged, burn_written
from ese.custody.claims import Claim
from ese.custody.exporting import ExportNotLogged, export_key
from ese.custody.finding import exports, leases

__all__ = [
    "Attempt",
    "Claim",
    "ExportNotLogged",
    "OthersRemain",
    "burn_key",
    "burn_leases",
    "burn_logged",
    "burn_written",
    "export_key",
    "exports",
    "leases",
]
