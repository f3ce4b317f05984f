"""What users ask of a fit next: a score, a contrast, the missing cells, and a check of fit."""
