"""Logs in the shapes that public training code prints. The wording follows each project; the numbers are made up."""

from typing import NamedTuple

SCORES = (0.61, 0.48, 0.53)


class Log(NamedTuple):
    metric: str
    settings: dict
    # Printed for each score `v`, with the epoch `n` from 1, `z` from 0, a step `s` of 500 an epoch, and the best `b`.
    epoch: str
    steps: tuple = (1, 2, 3)
    before: str = ""
    after: str = ""

    @property
    def text(self):
        rounds = enumerate(SCORES, 1)
        epochs = (self.epoch.format(v=v, n=n, z=n - 1, s=500 * n, b=min(SCORES[:n])) for n, v in rounds)
        return self.before + "".join(epochs) + self.after


BY_500 = (500, 1000, 1500)
FROM_ZERO = {"first_step": 0}
ALLENNLP = "2027-01-05 08:00:01,250 - INFO - allennlp.training"
DETECTRON = "[01/05 08:00:01 d2.evaluation.testing]: copypaste:"

LOGS = {
    "AllenNLP": Log(
        "Validation loss",
        {"step": "Epoch"} | FROM_ZERO,
        f"{ALLENNLP}.trainer - Epoch {{z}}/2\n{ALLENNLP}.trainer - Training\n"
        "accuracy: 0.7000, loss: 0.9100 ||: 100%|##########| 40/40 [00:04<00:00,  9.10it/s]\n"
        f"{ALLENNLP}.trainer - Validating\n"
        f"{ALLENNLP}.tensorboard_writer -                   Training |  Validation\n"
        f"{ALLENNLP}.tensorboard_writer - cpu_memory_MB |  1200.500  |       N/A\n"
        f"{ALLENNLP}.tensorboard_writer - loss          |     0.910  |     {{v:.3f}}\n",
    ),
    "Autoformer": Log(
        "Vali Loss",
        {"step": "Epoch"},
        "\titers: 100, epoch: {n} | loss: 0.9000000\nEpoch: {n} cost time: 14.2\n"
        "Epoch: {n}, Steps: 260 | Train Loss: 0.8000000 Vali Loss: {v:.7f} Test Loss: 0.7000000\n"
        "Validation loss decreased (inf --> {v:.6f}).  Saving model ...\n",
    ),
    "Chainer": Log(
        "validation/main/loss",
        {"step": "epoch"},
        "     total [#####.............] 30.00%\nthis epoch [##########........] 55.00%\n"
        "       300 iter, {z} epoch / 3 epochs\n    80.1 iters/sec. Estimated time to finish: 0:00:20.\n"
        "{n}           0.912345    {v:<22.6f}0.81           12.5\n",
        before="# epoch: 3\nepoch       main/loss   validation/main/loss  main/accuracy  elapsed_time\n",
    ),
    "Coqui TTS": Log(
        "avg_loss",
        {"step": "EPOCH"} | FROM_ZERO,
        "\n > EPOCH: {z}/3\n\n   --> STEP: 25\n     | > loss: 0.95  (0.97)\n\n > EVALUATION \n\n"
        "  --> EVAL PERFORMANCE\n     | > avg_loader_time: 0.004 (+0.001)\n     | > avg_loss: {v} (-0.11)\n"
        "     | > avg_loss_dur: 0.2 (+0.01)\n\n > BEST MODEL : out/best_model_{s}.pth\n",
    ),
    "Detectron2": Log(
        "AP50",
        {},
        "[01/05 08:00:00 d2.utils.events]:  eta: 0:10:00  iter: {s}  total_loss: 1.2  lr: 0.001  max_mem: 2100M\n"
        "|   AP   |  AP50  |  AP75  |\n|:------:|:------:|:------:|\n| 0.300  | {v:.3f}  | 0.200  |\n"
        f"{DETECTRON} Task: bbox\n{DETECTRON} AP,AP50,AP75\n{DETECTRON} 0.3000,{{v:.4f}},0.2000\n",
    ),
    "ESPnet": Log(
        "valid loss",
        {"step": "epoch"},
        "[host] 2027-01-05 08:00:01,250 (trainer:300) INFO: {n}/3epoch started\n"
        "[host] 2027-01-05 08:01:01,250 (trainer:700) INFO: {n}epoch:train:1-50batch: iter_time=0.01, loss=0.990\n"
        "[host] 2027-01-05 08:02:01,250 (trainer:350) INFO: {n}epoch results: [train] iter_time=0.010, loss=0.900, "
        "acc=0.700, time=2 minutes and 3.5 seconds, total_count={s}, [valid] loss_att=0.300, loss={v:.3f}, acc=0.650, "
        "time=9.1 seconds, total_count=20, [att_plot] time=2.2 seconds, total_count=0\n",
    ),
    "Flair": Log(
        "f1-score",
        {"step": "EPOCH"},
        "2027-01-05 08:00:01,250 epoch {n} - iter 10/20 - loss 0.95 - samples/sec: 88.10\n"
        "2027-01-05 08:00:02,250 EPOCH {n} done: loss 0.9000 - lr 0.1000000\n"
        "2027-01-05 08:00:03,250 DEV : loss 0.81234 - f1-score (micro avg)  {v}\n"
        "2027-01-05 08:00:03,300 BAD EPOCHS (no improvement): 0\n",
    ),
    "Ignite": Log(
        "Validation loss",
        {"step": "Epoch"},
        "Training Results - Epoch[{n}] Avg accuracy: 0.80 Avg loss: 0.90\n"
        "Validation Results - Epoch[{n}] Avg accuracy: 0.75 Avg loss: {v}\n",
    ),
    "Marian": Log(
        "cross-entropy",
        {"step": "Up."},
        "[2027-01-05 08:00:01] Ep. 1 : Up. {s} : Sen. 1,200,300 : Cost 7.51 : Time 80.53s : 17000.10 words/s\n"
        "[2027-01-05 08:00:09] [valid] Ep. 1 : Up. {s} : cross-entropy : {v} : stalled 1 times (last best: {b})\n"
        "[2027-01-05 08:00:11] [valid] Ep. 1 : Up. {s} : perplexity : 3.2 : new best\n",
        BY_500,
    ),
    "Megatron-LM": Log(
        "validation lm loss",
        {"step": "iteration"},
        " [2027-01-05 08:00:01] iteration {s:8}/    1500 | elapsed time per iteration (ms): 310.2 | "
        "lm loss: 9.000000E-01 | loss scale: 1.0 |\n------\n"
        " validation loss at iteration {s} | lm loss value: {v:E} | lm loss PPL: 1.800000E+00 | \n------\n",
        BY_500,
    ),
    "MLX LM": Log(
        "Val loss",
        {"step": "Iter"},
        "Iter {s}: Val loss {v:.3f}, Val took 4.210s\nIter {s}: Train loss 0.900, Learning Rate 1.000e-05, It/sec 2.1\n"
        "Iter {s}: Saved adapter weights to adapters/adapters.safetensors.\n",
        BY_500,
    ),
    "MMEngine": Log(
        "accuracy/top1",
        {"step": "Epoch"},
        "01/05 08:00:01 - mmengine - INFO - Epoch(train) [{n}][100/391]  lr: 1.0000e-03  eta: 0:10:03  loss: 0.9000\n"
        "01/05 08:00:05 - mmengine - INFO - Saving checkpoint at {n} epochs\n"
        "01/05 08:00:06 - mmengine - INFO - Epoch(val) [{n}][79/79]    accuracy/top1: {v:.4f}  time: 0.0130\n"
        "01/05 08:00:07 - mmengine - INFO - The best checkpoint with {b:.4f} accuracy/top1 at 1 epoch is saved.\n",
    ),
    "MONAI": Log(
        "mean dice",
        {"step": "epoch"},
        "----------\nepoch {n}/3\n1/2, train_loss: 0.9500\nepoch {n} average loss: 0.9000\n"
        "saved new best metric model\ncurrent epoch: {n} current mean dice: {v:.4f}\n"
        "best mean dice: 0.6100 at epoch: 1\n",
        after="train completed, best_metric: 0.6100 at epoch: 1\n",
    ),
    "MXNet": Log(
        "Validation-accuracy",
        {"step": "Epoch"} | FROM_ZERO,
        "INFO:root:Epoch[{z}] Batch [100]\tSpeed: 4100.20 samples/sec\taccuracy=0.700000\n"
        'INFO:root:Epoch[{z}] Time cost=3.100\nINFO:root:Saved checkpoint to "net-000{n}.params"\n'
        "INFO:root:Epoch[{z}] Validation-accuracy={v:.6f}\n",
    ),
    "nnU-Net": Log(
        "Pseudo dice",
        {"step": "Epoch"} | FROM_ZERO,
        "2027-01-05 08:00:01.250000: Epoch {z}\n2027-01-05 08:03:01.250000: val_loss -0.3012\n"
        "2027-01-05 08:03:01.260000: Pseudo dice [np.float32({v})]\n2027-01-05 08:03:01.270000: Epoch time: 180.0 s\n"
        "2027-01-05 08:03:01.280000: Yayy! New best EMA pseudo Dice: 0.6100000143\n",
        before="2027-01-05 08:00:00.100000: Desired fold for training: 0\n",
    ),
    "OGB": Log(
        "Valid",
        {"step": "Epoch"},
        "Run: 01, Epoch: {n:02}, Loss: 0.9000, Train: 70.10%, Valid: {v}% Test: 55.00%\n",
        after="Run 01:\nHighest Train: 70.10\nHighest Valid: 0.61\n  Final Train: 70.10\n   Final Test: 55.00\n",
    ),
    "OpenNMT": Log(
        "Validation perplexity",
        {"step": "Step"},
        "[2027-01-05 08:00:01,250 INFO] Step {s}/ 1500; acc: 40.10; ppl: 30.20; lr: 0.00100; 9000/8800 tok/s; 60 sec\n"
        "[2027-01-05 08:00:02,250 INFO] Train perplexity: 30.2\n"
        "[2027-01-05 08:00:02,250 INFO] Validation perplexity: {v}\n",
        BY_500,
    ),
    "PaddleClas": Log(
        "Eval loss",
        {},
        "[2027/01/05 08:00:01] root INFO: [Train][Epoch {n}/3][Avg]CELoss: 0.90000, loss: 0.90000\n"
        "[2027/01/05 08:00:02] root INFO: [Eval][Epoch {n}][Iter: 0/4]CELoss: 0.77000, loss: 0.77000, top1: 0.50000\n"
        "[2027/01/05 08:00:03] root INFO: [Eval][Epoch {n}][Avg]CELoss: {v:.5f}, loss: {v:.5f}, top1: 0.55000\n"
        "[2027/01/05 08:00:04] root INFO: Already save model in ./output/net/best_model\n",
    ),
    "PyTorch's word language model": Log(
        "valid loss",
        {"step": "epoch"},
        "| epoch {n:3} |   200/ 2983 batches | lr 20.00 | ms/batch 15.20 | loss  0.90 | ppl     2.46\n-----\n"
        "| end of epoch {n:3} | time: 45.10s | valid loss {v:5.2f} | valid ppl     1.80\n-----\n",
        after="=====\n| End of training | test loss  0.55 | test ppl     1.73\n=====\n",
    ),
    "RecBole": Log(
        "ndcg@10",
        {"step": "epoch"} | FROM_ZERO,
        "05 Jan 08:00    INFO  epoch {z} training [time: 1.20s, train loss: 30.1000]\n"
        "05 Jan 08:00    INFO  epoch {z} evaluating [time: 0.40s, valid_score: 0.300000]\n"
        "05 Jan 08:00    INFO  valid result: \nrecall@10 : 0.2    mrr@10 : 0.3    ndcg@10 : {v}\n",
        after="05 Jan 08:01    INFO  Finished training, best eval result in epoch 0\n"
        "05 Jan 08:01    INFO  best valid : {'recall@10': 0.2, 'ndcg@10': 0.61}\n"
        "05 Jan 08:01    INFO  test result: {'recall@10': 0.25, 'ndcg@10': 0.66}\n",
    ),
    "Stable-Baselines3": Log(
        "ep_rew_mean",
        {"step": "total_timesteps"},
        "---------------------------------\n| rollout/           |          |\n|    ep_len_mean     | 30       |\n"
        "|    ep_rew_mean     | {v:<8} |\n| time/              |          |\n|    fps             | 900      |\n"
        "|    total_timesteps | {s:<8} |\n---------------------------------\n",
        BY_500,
    ),
}
