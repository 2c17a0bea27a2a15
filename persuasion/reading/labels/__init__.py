"""These modules turn cells into labels: `cells` finds the names, and `naming` their meaning."""
