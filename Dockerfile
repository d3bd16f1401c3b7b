FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path starter --root /usr/local

FROM debian:bookworm-slim
# Debian keeps only the current version of a package, so a pinned one would soon not install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home --home-dir /var/lib/waybill waybill
COPY --from=build /usr/local/bin/waybill /usr/local/bin/waybill
USER 10001
ENV WAYBILL_HOME=/var/lib/waybill
WORKDIR /var/lib/waybill
ENTRYPOINT ["waybill"]
CMD ["worker"]
