# Build from the top of a Linux release archive, or of a clone after
# CGO_ENABLED=0 GOOS=linux go build ./cmd/dfnode:
#
#   docker build -f deploy/image/Dockerfile -t dfnode .
FROM scratch
LABEL org.opencontainers.image.title=dfnode

# A new volume takes the owner of the directory that it covers.
COPY --chown=65532:65532 deploy/image/rootfs/ /
COPY dfnode /usr/local/bin/dfnode

# Kubernetes can check runAsNonRoot only against a number.
USER 65532:65532
ENV PATH=/usr/local/bin

# This fails if the binary needs a C library, or is for another system.
RUN ["/usr/local/bin/dfnode", "version"]

EXPOSE 7400 7401 7402 7402/udp 7403
ENTRYPOINT ["/usr/local/bin/dfnode"]
CMD ["help"]
