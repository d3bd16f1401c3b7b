//! A local PostgreSQL and Temporal for Waybill.
