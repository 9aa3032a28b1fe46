"""What the two back ends agree on besides the payload fields."""

SPARSE_VECTOR = "terms"

# Rank fusion needs more candidates from each side than it returns.
_CANDIDATES_PER_RESULT = 4
_MIN_CANDIDATES = 40


def candidates_for(limit: int) -> int:
    return max(limit * _CANDIDATES_PER_RESULT, _MIN_CANDIDATES)
