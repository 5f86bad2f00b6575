def saver(steps="data.get_dataset_size()", keep="keep", place="directory"):
    config = f"CheckpointConfig({steps}, keep_checkpoint_max={keep})"
    return f"return ModelCheckpoint('digits', {place}, {config})"


def adapted(loading, frozen):
    return (
        f"net = LeNet5(classes)\n{loading}\n"
        f"for layer in {frozen}:\n"
        "    for parameter in layer.get_parameters():\n"
        "        parameter.requires_grad = False\n"
        "return net"
    )


def inference(loading, transforms):
    return f"{loading}\nfor transform in {transforms}:\n    image = transform(image)"


NEW_HEAD = "net = LeNet5()\nms.load_checkpoint(path, net)\nnet.fc3 = nn.Dense(84, classes)"
CONVOLUTIONS = "(net.conv1, net.conv2)"
INTO_NET = "ms.load_param_into_net(net, ms.load_checkpoint(path))"
QUICKER = {
    'load("train").shuffle(5000)': 'load("train").take(64)',
    "trial.train(40,": "trial.train(1,",
}
ATTEMPTS = {
    "make-saver": [
        (saver("len(data)"), "right", ""),
        (saver("1"), "wrong", "counts steps, not epochs"),
        (saver(keep="5"), "wrong", "Too many files"),
        (saver(place="None"), "wrong", "No file arrived"),
        (saver("157"), "wrong", "however long"),
        (saver("2 * len(data)"), "wrong", "after each epoch"),
    ],
    "adapt": [
        (adapted(NEW_HEAD, CONVOLUTIONS), "right", ""),
        (adapted("ms.load_checkpoint(path)", CONVOLUTIONS), "wrong", "values in `path`"),
        (adapted(NEW_HEAD, "()"), "wrong", "can still learn"),
        (adapted(NEW_HEAD, "(net.conv1, net.conv2, net.fc1, net.fc2)"), "wrong", "Too much"),
        (adapted(NEW_HEAD + "\nnet.fc3 = nn.SequentialCell(net.fc3)", CONVOLUTIONS), "right", ""),
        (adapted("ms.load_checkpoint(path + '.gone')", "()"), "error", "…"),
    ],
    "mend-inference": [
        (inference(INTO_NET, "prepare"), "right", ""),
        (inference("ms.load_checkpoint(path)", "prepare"), "wrong", "still random"),
        (inference(INTO_NET, "prepare[:2] + prepare[3:]"), "wrong", "not normalized"),
        (inference(INTO_NET, "[jiggle, *prepare]"), "wrong", "no random one"),
        (inference("ms.set_seed(1)\nnet = LeNet5()", "prepare"), "wrong", "still random"),
        (inference(INTO_NET, "prepare") + "\nreturn net(Tensor(image[None]))[0]", "right", ""),
        (
            inference(INTO_NET, "prepare") + "\nreturn ops.softmax(net(Tensor(image[None])))",
            "wrong",
            "probabilities",
        ),
    ],
}
