"""From cells to labels: `cells` finds the names in one, and `naming` what each name stands for."""
