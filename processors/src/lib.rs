//! Waybill's file readers and writers, and its built-in kinds.
