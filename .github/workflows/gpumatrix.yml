# Runs the tests on GitHub's machines, simulates the config's cards, and publishes the table on Pages and in
# README.md. In the repository's settings, under Pages, choose GitHub Actions as the source.
#
# To add self-hosted GPU runners:
# 1. Actions, General: require approval for all external contributors. A fork can edit or add a workflow,
#    so only this setting keeps it off your runners.
# 2. Variables: set GPUMATRIX_RUNNERS to one runner label for each kind of GPU, such as ["p40", "a100"].
# A pull request reaches those runners when it is given the label gpu-tests, at the commit that it has then.
name: gpumatrix

on:
  push:
    branches: [main, master]
  pull_request:
    types: [opened, reopened, synchronize, labeled]
  # New releases of the libraries come without a commit here. After 60 days without activity in a public
  # repository, GitHub turns off a workflow that has a schedule, until you enable it under Actions.
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
    inputs:
      publish-only:
        description: Publish the records that exist, and run no test
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: gpumatrix-${{ github.ref }}-${{ github.event.label.name }}-${{ inputs.publish-only }}

env:
  GPUMATRIX_PACKAGE: ".[matrix]"
  COMMITTED_RECORDS: reports/runs # where you add the records that users send
  RECORDS_BRANCH: gpumatrix-records # where this workflow keeps its own

defaults:
  run:
    shell: bash

jobs:
  hosted:
    if: >-
      !inputs.publish-only && (github.event.action != 'labeled' || github.event.label.name == 'gpu-tests')
    strategy:
      fail-fast: false
      matrix:
        stack: ["newest", "transformers-4"]
        os: [ubuntu-latest, windows-latest] # on Linux, a run also simulates the config's cards
        # A pull request is compared with its base, run with the same day's releases.
        side: ${{ fromJSON(github.event_name == 'pull_request' && '["old", "new"]' || '["new"]') }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    continue-on-error: ${{ matrix.side == 'old' }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ matrix.side == 'old' && github.event.pull_request.base.sha || github.sha }}
          fetch-depth: 0 # a package's version may come from its tags
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install gpumatrix
        run: |
          : "${GPUMATRIX_PACKAGE:?fill it in at the top of this workflow}"
          python -m venv "$RUNNER_TEMP/gpumatrix"
          python -m pip --python "$RUNNER_TEMP/gpumatrix" install "$GPUMATRIX_PACKAGE"
          printf '%s\n' "$RUNNER_TEMP/gpumatrix/bin" "$RUNNER_TEMP/gpumatrix/Scripts" >> "$GITHUB_PATH"
      - name: Run the stack
        env:
          STACK: ${{ matrix.stack }}
        run: gpumatrix run --stack="$STACK" --records "$RUNNER_TEMP/records"
      - uses: actions/upload-artifact@v6
        if: always() # a run that failed or was cut off has results too
        with:
          name: records-${{ matrix.side }}-hosted-${{ strategy.job-index }}
          path: ${{ runner.temp }}/records
          overwrite: true

  gpu:
    # Only when the label is added: nobody has read what a later push brings.
    if: >-
      vars.GPUMATRIX_RUNNERS != '' && !inputs.publish-only && (github.event_name != 'pull_request'
      || (github.event.action == 'labeled' && github.event.label.name == 'gpu-tests'))
    strategy:
      fail-fast: false
      matrix:
        stack: ["newest", "transformers-4", "maxwell-pascal", "mid-2023", "llama-cpp", "newest-torch-2.11", "maxwell-torch-2.11", "bnb-0.48.2", "bnb-0.49.2", "bnb-0.50.2", "transformers-4.57.6", "bnb-0.42.0", "bnb-0.39.0"]
        runner: ${{ fromJSON(vars.GPUMATRIX_RUNNERS || '["gpu"]') }}
        side: ${{ fromJSON(github.event_name == 'pull_request' && '["old", "new"]' || '["new"]') }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    timeout-minutes: 120
    continue-on-error: ${{ matrix.side == 'old' }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ matrix.side == 'old' && github.event.pull_request.base.sha || github.sha }}
          fetch-depth: 0 # a package's version may come from its tags
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install gpumatrix
        run: |
          : "${GPUMATRIX_PACKAGE:?fill it in at the top of this workflow}"
          python -m venv "$RUNNER_TEMP/gpumatrix"
          python -m pip --python "$RUNNER_TEMP/gpumatrix" install "$GPUMATRIX_PACKAGE"
          printf '%s\n' "$RUNNER_TEMP/gpumatrix/bin" "$RUNNER_TEMP/gpumatrix/Scripts" >> "$GITHUB_PATH"
      - name: Run the stack
        env:
          STACK: ${{ matrix.stack }}
        run: gpumatrix run --stack="$STACK" --records "$RUNNER_TEMP/records" -- --gpumatrix-require-gpu
      - uses: actions/upload-artifact@v6
        if: always() # a run that failed or was cut off has results too
        with:
          name: records-${{ matrix.side }}-gpu-${{ strategy.job-index }}
          path: ${{ runner.temp }}/records
          overwrite: true

  audit:
    if: ${{ !inputs.publish-only && github.event.action != 'labeled' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install gpumatrix
        run: |
          : "${GPUMATRIX_PACKAGE:?fill it in at the top of this workflow}"
          python -m venv "$RUNNER_TEMP/gpumatrix"
          python -m pip --python "$RUNNER_TEMP/gpumatrix" install "$GPUMATRIX_PACKAGE"
          printf '%s\n' "$RUNNER_TEMP/gpumatrix/bin" "$RUNNER_TEMP/gpumatrix/Scripts" >> "$GITHUB_PATH"
      - name: Audit the requirements
        # Status 1 means that a card is blocked or unknown. Remove the last part to fail the job for that.
        run: |
          gpumatrix audit --markdown >> "$GITHUB_STEP_SUMMARY" || [ $? = 1 ]

  report:
    needs: [hosted, gpu]
    if: ${{ !cancelled() && (github.event_name != 'pull_request' || needs.hosted.result != 'skipped') }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    outputs:
      site: ${{ steps.table.outputs.site }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }} # none of a pull request's code
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install gpumatrix
        run: |
          : "${GPUMATRIX_PACKAGE:?fill it in at the top of this workflow}"
          python -m venv "$RUNNER_TEMP/gpumatrix"
          python -m pip --python "$RUNNER_TEMP/gpumatrix" install "$GPUMATRIX_PACKAGE"
          printf '%s\n' "$RUNNER_TEMP/gpumatrix/bin" "$RUNNER_TEMP/gpumatrix/Scripts" >> "$GITHUB_PATH"
      - uses: actions/checkout@v6
        continue-on-error: true # the first run makes this branch
        with:
          ref: ${{ env.RECORDS_BRANCH }}
          path: .gpumatrix/kept
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: records-old-*
          path: ${{ runner.temp }}/old
          merge-multiple: true
      - uses: actions/download-artifact@v7
        with:
          pattern: records-new-*
          path: ${{ runner.temp }}/new
          merge-multiple: true
      - name: Build the table
        id: table
        run: |
          mkdir -p "$COMMITTED_RECORDS" .gpumatrix/kept "$RUNNER_TEMP/new"
          records=("$COMMITTED_RECORDS" .gpumatrix/kept "$RUNNER_TEMP/new")
          if [ -z "$(find "${records[@]}" -name '*.jsonl*')" ]; then
            echo "There are no records yet, so nothing is published." >> "$GITHUB_STEP_SUMMARY"
            exit
          fi
          if [ -f README.md ] && ! grep -qi '<!-- *gpumatrix: *start' README.md; then
            printf '\n## GPU support\n\n<!-- gpumatrix:start -->\n<!-- gpumatrix:end -->\n' >> README.md
            printf '\n[Look up your own card](https://%s/)\n' "${GITHUB_REPOSITORY/\//.github.io/}" >> README.md
          fi
          readme=()
          if [ -f README.md ]; then readme=(--readme README.md); fi
          gpumatrix report "${records[@]}" --out "$RUNNER_TEMP/site" "${readme[@]}" \
            --gpumatrix-package="$GPUMATRIX_PACKAGE"
          # Pages refuses two artifacts of one name, and a re-run keeps those of the attempt before.
          echo "site=site-$GITHUB_RUN_ATTEMPT" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-pages-artifact@v5
        if: steps.table.outputs.site != ''
        with:
          name: ${{ steps.table.outputs.site }}
          path: ${{ runner.temp }}/site
          retention-days: 14
      - uses: actions/upload-artifact@v6
        if: steps.table.outputs.site != ''
        with:
          name: readme
          path: README.md
          overwrite: true
      - name: Write the diff to the summary
        if: ${{ !cancelled() && needs.hosted.result != 'skipped' }}
        run: |
          old=.gpumatrix/kept
          if [ "$GITHUB_EVENT_NAME" = pull_request ]; then old="$RUNNER_TEMP/old"; fi
          # Kept records may be of cards that no runner has now, so only a pull request's diff decides.
          if [ ! -d "$old" ] || [ -z "$(find "$old" -name '*.jsonl')" ]; then
            echo "There are no earlier records to compare with." >> "$GITHUB_STEP_SUMMARY"
            [ "$GITHUB_EVENT_NAME" != pull_request ]
          else
            gpumatrix diff "$old" "$RUNNER_TEMP/new" --markdown >> "$GITHUB_STEP_SUMMARY" \
              || [ "$GITHUB_EVENT_NAME" != pull_request ]
          fi

  pages:
    needs: report
    # Also after a failed test: the table must not go on saying that it works.
    if: >-
      !cancelled() && needs.report.outputs.site != '' && github.event_name != 'pull_request'
      && (github.event_name == 'schedule'
      || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v5
        id: deploy
        with:
          artifact_name: ${{ needs.report.outputs.site }}

  # The only job that may write to the repository. It installs nothing, and runs none of the project's code.
  keep:
    needs: report
    if: >-
      !cancelled() && needs.report.outputs.site != '' && github.event_name != 'pull_request'
      && (github.event_name == 'schedule'
      || github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
    env:
      GIT_AUTHOR_NAME: github-actions[bot]
      GIT_AUTHOR_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
      GIT_COMMITTER_NAME: github-actions[bot]
      GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          pattern: records-new-*
          path: ${{ runner.temp }}/new
          merge-multiple: true
      - uses: actions/download-artifact@v7
        with:
          pattern: readme
          path: ${{ runner.temp }}/readme
          merge-multiple: true
      - name: Commit the README's table
        run: |
          if [ ! -f "$RUNNER_TEMP/readme/README.md" ] || [ -L README.md ]; then exit; fi
          cp "$RUNNER_TEMP/readme/README.md" README.md
          if git diff --quiet README.md; then exit; fi
          git commit --quiet --message "Refresh the table of GPU support" README.md
          git push origin "HEAD:$GITHUB_REF" \
            || echo "::warning::README.md was not pushed: the branch is protected or has moved. See the artifact readme."
      - name: Keep the records
        if: ${{ !cancelled() }}
        run: |
          shopt -s nullglob
          new=("$RUNNER_TEMP"/new/*.jsonl)
          if [ "${new[*]}" = "" ]; then exit; fi
          if git fetch --depth 1 origin "refs/heads/$RECORDS_BRANCH"; then
            git switch --discard-changes --detach FETCH_HEAD
          else
            git switch --discard-changes --orphan "$RECORDS_BRANCH"
          fi
          cp "${new[@]}" .
          git add --force ./*.jsonl
          git diff --cached --quiet || git commit --quiet --message "Add the records of $GITHUB_SHA"
          git push origin "HEAD:refs/heads/$RECORDS_BRANCH"
