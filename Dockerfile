# One image for every role. docker-compose.yml shows their commands.
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared shared
COPY services services
COPY workers workers
COPY tasks tasks
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/errandry && /opt/errandry/bin/pip install --constraint constraints.txt .

FROM python:3.12-slim
COPY --from=build /opt/errandry /opt/errandry
RUN useradd --create-home --uid 10001 errandry
USER 10001
WORKDIR /home/errandry
ENV PATH=/opt/errandry/bin:$PATH PYTHONUNBUFFERED=1
EXPOSE 8400 5555
ENTRYPOINT ["errandry"]
CMD ["gateway", "--host", "0.0.0.0"]
