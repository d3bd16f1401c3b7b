//! Waybill's Temporal activities and worker.
