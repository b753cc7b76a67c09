# Installs this checkout's tipoc on every host of the group "workers", and starts its worker.
#   TIPOC_FLEET_KEY=... ansible-playbook -i inventory.ini deploy/ansible/fleet.yml
- name: Start a fleet of tipoc workers
  hosts: workers
  become: true
  vars:
    checkout: "{{ playbook_dir | dirname | dirname }}"
    fleet_key: "{{ lookup('ansible.builtin.env', 'TIPOC_FLEET_KEY') | trim }}"
    processes: "{{ tipoc_processes | default(ansible_facts.processor_nproc) | int }}"
    python: "{{ tipoc_python | default('python3') }}"
    packages:
      Debian: [gcc, libmariadb-dev, pkg-config, python3-dev, python3-venv]
      RedHat: [gcc, mariadb-connector-c-devel, pkgconf-pkg-config, "{{ python | basename }}-devel"]

  pre_tasks:
    - name: Check the key and the coordinator's address
      ansible.builtin.assert:
        quiet: true
        that:
          - fleet_key is match('[A-Za-z0-9+/=_.-]{16,}$')
          - tipoc_coordinator | default('') is match('tcp://[][A-Za-z0-9.:_-]+:[0-9]+$')
          - processes | int > 0
        fail_msg: >-
          Set TIPOC_FLEET_KEY to a key from "openssl rand -hex 32". In the inventory, set
          tipoc_coordinator to tcp://HOST:PORT, and any tipoc_processes to 1 or more.

    - name: Check the host's Python
      ansible.builtin.command:
        argv: ["{{ python }}", -c, "import sys; print(sys.version_info >= (3, 11))"]
      register: recent
      changed_when: false
      failed_when: false

    - name: Refuse a Python that is too old
      ansible.builtin.fail:
        msg: tipoc needs Python 3.11 or later. Install it on this host, and name it in tipoc_python.
      when: recent.stdout | default('') != 'True'

    - name: Build one wheel for all hosts
      ansible.builtin.import_tasks: wheel.yml
      delegate_to: localhost
      become: false
      run_once: true

  tasks:
    - name: Ask which build is installed
      ansible.builtin.command: /opt/tipoc/bin/tipoc-worker --version
      register: installed
      changed_when: false
      failed_when: false

    - name: Install the wheel
      ansible.builtin.import_tasks: install.yml
      when: build.stdout not in installed.stdout | default('')

    - name: Make the folders of the settings
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: "755"
      loop: [/etc/tipoc, /etc/systemd/system/tipoc-worker.service.d]

    - name: Place the key
      ansible.builtin.copy:
        dest: /etc/tipoc/worker.env
        mode: "600"
        content: |
          TIPOC_COORDINATOR={{ tipoc_coordinator }}
          TIPOC_FLEET_KEY={{ fleet_key }}
      no_log: true
      diff: false
      notify: Restart the worker

    - name: Place the service
      ansible.builtin.copy:
        src: ../systemd/tipoc-worker.service
        dest: /etc/systemd/system/
        mode: "644"
      notify: Restart the worker

    # The build is named here so that an upgrade restarts the service.
    - name: Set the number of processes
      ansible.builtin.copy:
        dest: /etc/systemd/system/tipoc-worker.service.d/fleet.conf
        mode: "644"
        content: |
          [Unit]
          Description=tipoc worker, build {{ build.stdout }}

          [Service]
          ExecStart=
          ExecStart=/opt/tipoc/bin/tipoc-worker --coordinator ${TIPOC_COORDINATOR} --processes {{ processes }}
      notify: Restart the worker

    - name: Count this host's processes
      ansible.builtin.set_fact:
        started_processes: "{{ processes }}"

  handlers:
    - name: Restart the worker
      ansible.builtin.systemd:
        name: tipoc-worker
        state: restarted
        daemon_reload: true
      when: tipoc_start | default(true) | bool

  post_tasks:
    - name: Start the worker, now and at every boot
      ansible.builtin.systemd:
        name: tipoc-worker
        state: started
        enabled: true
      when: tipoc_start | default(true) | bool

    - name: Print the lines for the scenario
      ansible.builtin.debug:
        msg:
          - "[fleet]"
          - "listen = 'tcp://{{ '[::]' if '[' in tipoc_coordinator else '0.0.0.0' }}:{{ tipoc_coordinator.split(':')[-1] }}'"
          - "expect_workers = {{ ansible_play_hosts | map('extract', hostvars, 'started_processes') | map('int') | sum }}"
      run_once: true
