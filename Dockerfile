# The testbed with every extra. A lab makes namespaces of its own, so:
#
#   docker build -t flap-testbed .
#   docker run --rm --privileged --network none -v "$PWD:/results" flap-testbed run demo
ARG BASE=debian:bookworm-slim
FROM $BASE
COPY . /usr/src/flap-testbed
RUN sh /usr/src/flap-testbed/guest/provision && rm -rf /usr/src/flap-testbed /var/lib/apt/lists/*
WORKDIR /results
ENTRYPOINT ["testbed"]
CMD ["doctor"]
