# Edit scenario.toml, fill in a copy of secrets.env.example named secrets.env, then:
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tipoc
resources:
  - namespace.yaml
  - evidence.yaml
  - service.yaml
  - stages.yaml
  - workers.yaml
images:
  - name: tipoc
    newName: tipoc  # Where you pushed the image.
    newTag: 0.3.0
replicas:
  - name: workers
    count: 3  # Keep fleet.expect_workers in scenario.toml the same.
configMapGenerator:
  - name: scenario
    files: [scenario.toml]
secretGenerator:
  - name: secrets
    envs: [secrets.env]
