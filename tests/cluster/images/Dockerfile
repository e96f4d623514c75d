# An image with no shell and no Python, which says what to run through its entrypoint.
FROM python:3.12-slim
RUN rm /usr/local/bin/python* /bin/bash /bin/dash /bin/sh
ENTRYPOINT ["/bin/echo"]
