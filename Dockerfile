FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY pipelines pipelines
COPY worker worker
RUN python -m venv --without-pip /opt/moorage \
    && pip --python /opt/moorage/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /home/moorage --create-home moorage
COPY --from=build /opt/moorage /opt/moorage
WORKDIR /home/moorage
COPY examples examples
ENV PATH=/opt/moorage/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["moorage"]
CMD ["--help"]
