# For the digits and pbt examples: docker build -t kubesweep-examples:dev examples
FROM python:3.12-slim
RUN pip install --no-cache-dir scikit-learn
WORKDIR /app
COPY . examples
USER 1000
