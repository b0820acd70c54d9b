# Takes RTMP or SRT on the path SESSION_ID/CALLER_TOKEN, and passes it to mien by WHIP.
# MIEN_URL=http://127.0.0.1:8000 mediamtx mediamtx.yml

logLevel: error # the other levels print paths, which hold tokens

# Put in an address of your private network. Neither protocol is encrypted here.
rtmpAddress: 127.0.0.1:1935
srtAddress: 127.0.0.1:8890
rtsp: false
hls: false
webrtc: false

authInternalUsers:
  - user: any # mien refuses a stream with a wrong token
    permissions: [{ action: publish }]
  - user: any
    ips: [127.0.0.1]
    permissions: [{ action: read }]

paths:
  "~^(sess_[0-9a-f]+)/([A-Za-z0-9_-]+)$":
    # The picture is copied. The sound is AAC, and WebRTC needs Opus.
    runOnReady: >-
      ffmpeg -nostdin -loglevel fatal -fpsprobesize 0 -i rtmp://127.0.0.1:1935/$MTX_PATH
      -c:v copy -c:a libopus -ar 48000 -ac 2
      -f whip -authorization $G2 $MIEN_URL/v1/sessions/$G1/whip
    runOnReadyRestart: true
