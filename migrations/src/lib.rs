//! The SQL migrations of Waybill's ledger.
