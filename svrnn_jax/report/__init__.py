"""The report: plots, animations and the page that holds them."""
