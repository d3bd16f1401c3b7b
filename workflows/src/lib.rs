//! Waybill's Temporal workflows.
