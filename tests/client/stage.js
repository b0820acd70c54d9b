// Stands in for the camera of any browser. The page is given no permission, as none is asked for.
() => {
  const peers = [];
  window.RTCPeerConnection = class extends RTCPeerConnection {
    constructor(...options) {
      super(...options);
      peers.push(this);
    }

    addTransceiver(source, options) {
      const transceiver = super.addTransceiver(source, options);
      if (stage.codec && source.kind === "video") {
        const { codecs } = RTCRtpReceiver.getCapabilities("video");
        transceiver.setCodecPreferences(codecs.filter(({ mimeType }) => mimeType === stage.codec));
      }
      return transceiver;
    }
  };
  navigator.mediaDevices.getUserMedia = async () => stage.stream;

  const video = Object.assign(document.createElement("video"), { loop: true });
  const once = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve));

  async function described(peer) {
    await peer.setLocalDescription();
    while (peer.iceGatheringState !== "complete") await once(peer, "icegatheringstatechange");
    return peer.localDescription.toJSON();
  }

  window.stage = {
    async play(base64) {
      video.src = URL.createObjectURL(new Blob([Uint8Array.fromBase64(base64)]));
      await video.play();
      stage.stream = video.captureStream();
    },

    /** The picture as a phone sends it: on its side for a moment, and then upright and taller. */
    holdPhone() {
      const canvas = document.createElement("canvas");
      const context = canvas.getContext("2d");
      let turnedAt = Infinity;
      stage.turnPhone = () => void (turnedAt = performance.now());
      (function draw() {
        const seconds = Math.max(0, performance.now() - turnedAt) / 1000;
        const isUpright = seconds > 3;
        [canvas.width, canvas.height] = isUpright ? [480, 640] : [640, 480];
        context.translate(canvas.width / 2, canvas.height / 2);
        context.rotate(isUpright ? 0 : (Math.min(1, 2 * seconds) * Math.PI) / 2);
        context.drawImage(video, -video.videoWidth / 2, -video.videoHeight / 2);
        video.requestVideoFrameCallback(draw);
      })();
      const [picture] = canvas.captureStream().getTracks();
      stage.stream = new MediaStream([picture, ...stage.stream.getAudioTracks()]);
    },

    offerRelay() {
      const peer = new RTCPeerConnection();
      stage.stream.getTracks().forEach((track) => peer.addTrack(track, stage.stream));
      stage.startRelay = (answer) => peer.setRemoteDescription(answer);
      return described(peer);
    },

    async answerRelay(offer) {
      const peer = new RTCPeerConnection();
      await peer.setRemoteDescription(offer);
      stage.stream = new MediaStream(peer.getReceivers().map(({ track }) => track));
      // Chromium decodes a remote track's sound only while something plays it.
      Object.assign(video, { srcObject: stage.stream, autoplay: true });
      return described(peer);
    },

    press(label) {
      const isIt = (node) => node.textContent === label && !node.disabled;
      const button = [...document.querySelectorAll("button")].find(isIt);
      button?.click();
      return Boolean(button);
    },

    /** Of the newest connection that sends a picture. */
    async sent() {
      const films = ({ track }) => track?.kind === "video";
      const peer = peers.findLast((candidate) => candidate.getSenders().some(films));
      const stats = await peer.getStats();
      const isPicture = ({ type, kind }) => type === "outbound-rtp" && kind === "video";
      const { codecId, frameWidth, frameHeight } = [...stats.values()].find(isPicture);
      const lines = peer.localDescription.sdp.match(/^a=candidate.*/gm);
      return {
        codec: stats.get(codecId).mimeType,
        size: [frameWidth, frameHeight],
        addresses: lines.map((line) => line.split(" ")[4]),
      };
    },
  };
}
