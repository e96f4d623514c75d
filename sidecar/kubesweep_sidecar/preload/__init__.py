"""The program that starts Python trials by fork. It runs on the trainer's Python, 3.8 or later, and on Linux.

    PYTHON [OPTIONS] preload/__main__.py FOLDER SKIPPED MODULES

FOLDER is its own, for temporary files. SKIPPED is the number of words in a trial's command before its script or -m.
MODULES is auto, none, or names joined by commas. Its processes are:

    server          imports no library; answers requests, and replaces a parent that fails
      parent        imports the libraries, and does nothing else
        monitor     one for each trial: reports its exit, and adopts and kills its leftover processes
          trainer   runs the script

Standard input is a SOCK_SEQPACKET socket, and the server exits when that closes. A request on it is the words
`argument=...` and `set=NAME=VALUE`, each ended by a zero byte, with four descriptors: another such socket for the
answers, and the trainer's three standard streams. `cold=REASON` ends warm starts for good. The answers are words too:

    wait                        once a second, while the parent imports
    cold, REASON, NAME=VALUE... start the command as usual, with these variables added; REASON may be empty
    ready, REASON, MONITOR, PID the trainer runs the script once it is sent a byte; REASON is why it is only partly warm
    exit, REASON, CODE          with a REASON, the trainer was ended because it has to start cold

When the client shuts the socket down, the monitor kills what is left of the trial, and then closes its own end.
launcher/preload.c and backends/local/preload.py are the clients.
"""
