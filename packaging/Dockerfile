# The server's image; scripts/package builds it, and takes the .deb files from its first stage.
ARG BASE=debian:12-slim

FROM $BASE AS build
COPY scripts/lib/common.sh /src/scripts/lib/
RUN ["bash", "-c", ". /src/scripts/lib/common.sh && install_packages \"${build_packages[@]}\" dpkg-dev file"]
COPY . /src
# The program's package also fits later releases of Debian. The library's fits only this one.
RUN cmake -S /src -B /build/program -DCMAKE_INSTALL_PREFIX=/usr -DMAYFLY_PORTABLE=ON \
    && cmake --build /build/program --parallel "$(nproc)" \
    && cpack --config /build/program/CPackConfig.cmake -B /build/packages
RUN cmake -S /src -B /build/library -DCMAKE_INSTALL_PREFIX=/usr -DMAYFLY_PROGRAM=OFF \
    && cmake --build /build/library --parallel "$(nproc)" \
    && cpack --config /build/library/CPackConfig.cmake -B /build/packages
RUN mkdir /packages && mv /build/packages/*.deb /packages

FROM $BASE
COPY --from=build /packages/mayfly_*.deb /tmp/
# A new volume gets the folder's owner and its empty key file, which lets nobody in.
RUN useradd --uid 8470 --user-group --home-dir /data mayfly \
    && apt-get update -qq \
    && apt-get install -qq -y --no-install-recommends /tmp/mayfly_*.deb curl ca-certificates \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && install -d -o mayfly -g mayfly /data /run/mayfly-server \
    && install -o mayfly -g mayfly -m 600 /dev/null /data/keys.json
USER 8470:8470
WORKDIR /data
ENV MAYFLY_LISTEN=0.0.0.0:8470 MAYFLY_KEYS=/data/keys.json MAYFLY_AUDIT=/data/audit.log
EXPOSE 8470
# The first start may have to pull the sandboxes' image. With TLS, the certificate has the
# server's public name, so this check of its own port does not verify it.
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m \
    CMD curl -fsS -o /dev/null "http://127.0.0.1:${MAYFLY_LISTEN##*:}/readyz" || \
        curl -fs --insecure -o /dev/null "https://127.0.0.1:${MAYFLY_LISTEN##*:}/readyz"
ENTRYPOINT ["mayfly"]
CMD ["serve"]
