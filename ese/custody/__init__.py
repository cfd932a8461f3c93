"""Exporting and burning the key of encrypted files, and finding it again once they are gone."""

from ese.custody.burning import burn_key, burn_leases, burn_logged, burn_written
from ese.custody.exporting import ExportNotLogged, export_key
from ese.custody.finding import Attempt, OthersRemain, exports, format_ids, leases, uncertain_leases
from ese.custody.verifying import VerifiedFile
from ese.pool.history import ExportRecord, LeaseRecord

__all__ = [
    "Attempt",
    "ExportNotLogged",
    "ExportRecord",
    "LeaseRecord",
    "OthersRemain",
    "VerifiedFile",
    "burn_key",
    "burn_leases",
    "burn_logged",
    "burn_written",
    "export_key",
    "exports",
    "format_ids",
    "leases",
    "uncertain_leases",
]
