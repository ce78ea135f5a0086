# tribe as a container's PID 1. Build this in a folder that holds the .deb, and then:
#
#   docker run --name night --stop-timeout 120 -e ANTHROPIC_API_KEY \
#       -v "$PWD:/repo" -v night:/home/node IMAGE run plan.md
#   docker stop night                                      # pauses
#   docker run --stop-timeout 120 … IMAGE supervise        # carries on, with the same volumes

FROM node:22
COPY tribe_*.deb /tmp/
RUN dpkg --install /tmp/tribe_*.deb && npm install --global @anthropic-ai/claude-code
# The campaign's files and the agent's sessions are both in this user's home, so keep it on a volume.
USER node
WORKDIR /repo
ENTRYPOINT ["tribe"]
CMD ["supervise"]
