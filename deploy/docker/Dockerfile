# From the top of the tree: docker build -f deploy/docker/Dockerfile -t millrace .
FROM debian:bookworm-slim AS build
SHELL ["/bin/bash", "-c"]
WORKDIR /source
COPY deploy/setup.sh deploy/
RUN source deploy/setup.sh && install_for build
COPY . .
RUN autoreconf -i && ./configure -q CPPFLAGS=-D_FORTIFY_SOURCE=2 CFLAGS=-O2 LDFLAGS='-s -Wl,-z,now' \
    && make -s -j"$(nproc)" && make -s install-kafka-links DESTDIR=/image
RUN ldd /image/usr/local/bin/millrace* | awk '/=>/ { print "*" $3 }' | xargs dpkg -S \
    | cut -d: -f1 | sort -u >/libraries

FROM debian:bookworm-slim
COPY --from=build /libraries /tmp/
# A new volume takes the owner of the directory under it. The second row is where Kafka's images
# keep their data.
RUN apt-get update \
    && apt-get install -y --no-install-recommends $(cat /tmp/libraries) \
    && rm -rf /var/lib/apt/lists/* /tmp/libraries \
    && useradd --uid 1000 --home-dir /var/lib/millrace millrace \
    && install -d -o millrace -g root -m 775 /var/lib/millrace \
        /var/lib/kafka/data /bitnami /bitnami/kafka /kafka
COPY --from=build /image/usr/local/bin /usr/local/bin
COPY deploy/docker/millrace-entry-point /usr/local/bin/
USER 1000
RUN millrace --version && millrace-broker --version && millrace-controller --version
VOLUME /var/lib/millrace
EXPOSE 9092
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["millrace-entry-point", "health"]
ENTRYPOINT ["millrace-entry-point"]
CMD ["broker"]
