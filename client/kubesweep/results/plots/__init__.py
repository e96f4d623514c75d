"""Each plot, as the plain data of a plotly figure. Building `Figure` objects would take longer than the analysis."""
