# docker build -t eventlets .
# docker run -e EVENTLETS_TOKEN -p 127.0.0.1:7400:7400 -v eventlets:/var/lib/eventlets eventlets
FROM rust:1.95-trixie AS build
RUN apt-get update && apt-get install --yes --no-install-recommends dpkg-dev nodejs npm python3
WORKDIR /source
COPY . .
ARG FEATURES=default
RUN scripts/package /dist

FROM debian:trixie-slim
COPY --from=build /dist/*.deb /tmp/
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates /tmp/*.deb \
 && rm -r /tmp/*.deb /var/lib/apt/lists/* \
 && install -d -o eventlets -g eventlets /var/lib/eventlets
USER eventlets
WORKDIR /var/lib/eventlets
VOLUME /var/lib/eventlets
EXPOSE 7400
ENTRYPOINT ["eventlets"]
CMD ["serve", "--data", "/var/lib/eventlets/data", "--listen", "0.0.0.0:7400", "--token", "EVENTLETS_TOKEN=admin"]
