"""OpenCV's DNN module."""

from protocol import Arrays, Job, Model, main


def convert(job: Job) -> Model:
    import cv2

    net = cv2.dnn.readNetFromONNX(job.model)
    job.hand_back_model()

    def run(feed: Arrays) -> Arrays:
        for name, array in feed.items():
            net.setInput(array, name)
        return dict(zip(job.outputs, net.forward(list(job.outputs)), strict=True))

    return run


def version() -> str:
    import cv2

    return f"opencv {cv2.__version__}"


if __name__ == "__main__":
    main(version, convert, "cv2")
