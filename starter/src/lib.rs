//! A durable batch engine: a receipt for every row, at close to the speed of COPY.
