"""Search: analyse the query, gather candidates, measure their signals, rank them."""
