"""A sweep as a pandas data frame."""

import pandas as pd

from kubesweep.exports.table import table_of
from kubesweep.sweep import Sweep


def data_frame(sweep: Sweep) -> pd.DataFrame:
    """A row for each trial, with the columns of the CSV export. An inactive parameter is a missing value."""
    columns, rows = table_of(sweep)
    return pd.DataFrame(rows, columns=columns)
