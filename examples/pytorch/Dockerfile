# docker build -t kubesweep-pytorch:dev examples/pytorch
FROM python:3.12-slim
RUN pip install --no-cache-dir torch scikit-learn
WORKDIR /app
COPY train.py examples/pytorch/
RUN useradd --uid 1000 --create-home trainer
USER 1000
