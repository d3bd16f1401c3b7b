//! Waybill's ledger in PostgreSQL, and its stored files.
