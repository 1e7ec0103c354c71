FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --home-dir /data aloi
COPY --from=build /source/target/release/aloi /usr/local/bin/
USER aloi
# The configuration, a SQLite database and the embedded engine's models all live here.
WORKDIR /data
VOLUME /data
ENV ALOI_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["aloi"]
CMD ["serve"]
