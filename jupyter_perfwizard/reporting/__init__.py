"""What a plot shows, described once for every renderer, and the HTML report."""
