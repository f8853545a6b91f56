"""What Moorage itself records: reservations, commitments, VM records and capacity figures."""
