# From the repository's root:  docker build -f deploy/Dockerfile -t stellar-dask .
FROM python:3.13-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY models /source/models
COPY stellar_dask /source/stellar_dask
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir "/source[s3]"

FROM python:3.13-slim
COPY --from=build /opt/venv /opt/venv
RUN useradd --create-home --uid 1000 stellar
ENV PATH=/opt/venv/bin:$PATH OMP_NUM_THREADS=1
USER 1000
WORKDIR /home/stellar
CMD ["stellar-dask", "--help"]
