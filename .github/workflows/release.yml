# A tag such as v0.1.0 publishes the .deb files and the image, for amd64 and arm64.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: scripts/package dist
      - name: Check the version, the linter and a sandbox
        run: |
          test "$(docker run --rm localhost/mayfly/server --version)" = "mayfly ${GITHUB_REF_NAME#v}"
          docker run --rm localhost/mayfly/server lint /usr/share/mayfly/policies
          answer=$(docker run --rm --group-add "$(stat -c %g /var/run/docker.sock)" \
            -v /var/run/docker.sock:/var/run/docker.sock localhost/mayfly/server run -c 'print(6 * 7)')
          test "$answer" = 42
      - run: docker save -o "dist/image-$ARCH.tar" localhost/mayfly/server
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Push one image for both architectures
        run: |
          image=ghcr.io/${GH_REPO,,}:$GITHUB_REF_NAME
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load -i "image-$arch.tar"
            docker tag localhost/mayfly/server "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Make the release
        run: |
          sha256sum -- *.deb >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- *.deb SHA256SUMS
